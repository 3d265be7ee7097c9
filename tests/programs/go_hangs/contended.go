package main

import (
	"runtime"
	"sync"
	"time"

	"hangs/signals"
)

// Every goroutine here waits often, and none for ever.
func contend() {
	var first, second sync.Mutex
	var table sync.RWMutex
	queue := &Queue{}
	queue.ready = sync.NewCond(&queue.lock)
	jobs := make(chan int, 2)
	chain := &Node{next: &Node{next: &Node{}}}
	for _, step := range []func(){
		func() {
			first.Lock()
			defer first.Unlock()
			runtime.Gosched()
			second.Lock()
			defer second.Unlock()
			time.Sleep(time.Millisecond)
		},
		func() {
			second.Lock()
			if first.TryLock() {
				runtime.Gosched()
				first.Unlock()
			}
			second.Unlock()
			first.Lock()
			first.Unlock()
		},
		func() {
			// It takes `first` only after its deferred Unlock of `second`.
			defer touch(&first)
			second.Lock()
			defer second.Unlock()
			runtime.Gosched()
		},
		func() {
			second.Lock()
			defer second.Unlock()
			second.Unlock()
			touch(&first)
			second.Lock()
		},
		func() {
			table.RLock()
			touch(&first)
			table.RUnlock()
			table.Lock()
			touch(&second)
			table.Unlock()
		},
		func() {
			queue.lock.Lock()
			defer queue.lock.Unlock()
			for queue.items == 0 {
				queue.ready.Wait()
			}
			queue.items--
		},
		func() {
			queue.Push()
			touch(&second)
		},
		func() {
			first.Lock()
			select {
			case jobs <- 1:
			case <-time.After(time.Millisecond):
			}
			first.Unlock()
		},
		func() {
			<-jobs
			touch(&first)
		},
		func() {
			node := chain
			node.latch.Lock()
			for node.next != nil {
				previous := node
				node = node.next
				node.latch.Lock()
				previous.latch.Unlock()
				time.Sleep(time.Millisecond)
			}
			node.latch.Unlock()
		},
		func() {
			var parts sync.WaitGroup
			parts.Add(1)
			go func() {
				defer parts.Done()
				touch(&first)
			}()
			parts.Wait()
		},
		func() { signals.Await(time.Millisecond) },
	} {
		for n := 0; n < 3; n++ {
			go func(step func()) {
				for {
					step()
				}
			}(step)
		}
	}
}

func touch(mu *sync.Mutex) {
	mu.Lock()
	defer mu.Unlock()
	runtime.Gosched()
}
