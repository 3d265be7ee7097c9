package main

import (
	"sync"
	"time"
)

var finished = make(chan bool)

type Session struct {
	mu    sync.Mutex
	inbox chan int
}

// Each holds a mutex of its own, and only one of those is waited for.
func (s *Session) serve(started *sync.WaitGroup) {
	s.mu.Lock()
	started.Done()
	<-s.inbox // SERVE
	s.mu.Unlock()
}

func (s *Session) finish() {
	s.mu.Lock() // FINISH
	s.mu.Unlock()
	finished <- true
}

func crowd(size int) {
	var started sync.WaitGroup
	var last *Session
	started.Add(size)
	for n := 0; n < size; n++ {
		last = &Session{inbox: make(chan int)}
		go last.serve(&started)
	}
	started.Wait()
	go last.finish()
	go time.Sleep(time.Hour)
}
