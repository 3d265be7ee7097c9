package main

import (
	"runtime"
	"sync"
	"time"
)

type Account struct {
	balance int
	mu      sync.Mutex
}

//go:noinline
func transfer(from, to *Account, both *sync.WaitGroup) {
	from.mu.Lock()
	both.Done()
	both.Wait()
	to.mu.Lock() // TRANSFER
	from.balance--
	to.balance++
	to.mu.Unlock()
	from.mu.Unlock()
}

type Cache struct {
	size int
	sync.RWMutex
}

func (c *Cache) Size() int {
	c.RLock() // SIZE
	defer c.RUnlock()
	return c.size
}

func (c *Cache) Fill() {
	c.RLock()
	defer c.RUnlock()
	c.Lock() // UPGRADE
	c.size++
	c.Unlock()
}

func (c *Cache) Report() {
	c.RLock()
	defer c.RUnlock()
	go c.Clear()
	for c.hasNoWriter() {
		runtime.Gosched()
	}
	c.Size()
}

func (c *Cache) hasNoWriter() bool {
	if !c.TryRLock() {
		return false
	}
	c.RUnlock()
	return true
}

func (c *Cache) Clear() {
	c.Lock() // CLEAR
	defer c.Unlock()
	c.size = 0
}

func (a *Account) Deposit(amount int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.balance = a.Balance() + amount
}

func (a *Account) Balance() int {
	a.mu.Lock() // AGAIN
	defer a.mu.Unlock()
	return a.balance
}

func (a *Account) Close() {
	a.mu.Lock()
	defer func() {
		a.balance = 0
		a.mu.Unlock()
	}()
	a.settle()
}

//go:noinline
func (a *Account) settle() {
	a.mu.Lock() // SETTLE
	a.mu.Unlock()
}

func freeze(accounts []*Account) {
	for _, each := range accounts {
		each.mu.Lock() // FREEZE
		defer each.mu.Unlock()
	}
}

var setUp sync.Once

func configure() {
	setUp.Do(configure) // ONCE
}

type Shelf struct {
	guard sync.Mutex
	count int
}

func (s *Shelf) Take() bool {
	s.guard.Lock() // TAKE
	if s.count == 0 {
		return false // LEAK
	}
	s.count--
	s.guard.Unlock()
	return true
}

type Node struct {
	latch sync.Mutex
	next  *Node
}

// The `node` that it has locked is not the one that it waits for.
func walk(node *Node) {
	node.latch.Lock()
	previous := node
	node = node.next
	node.latch.Lock() // WALK
	previous.latch.Unlock()
}

func nap(locker sync.Locker, locked chan bool) {
	locker.Lock()
	locked <- true
	time.Sleep(time.Hour) // NAP
	locker.Unlock()
}

type Queue struct {
	lock  sync.Mutex
	ready *sync.Cond
	items int
}

func (q *Queue) Pop(locked chan bool) {
	q.lock.Lock()
	defer q.lock.Unlock()
	locked <- true
	if q.items == 0 {
		q.ready.Wait() // POP
	}
}

func (q *Queue) Flush(locked chan bool) {
	q.lock.Lock()
	defer q.lock.Unlock()
	q.pause(locked)
}

func (q *Queue) pause(locked chan bool) {
	q.lock.Unlock()
	locked <- true
	time.Sleep(time.Hour)
	q.lock.Lock()
}

func (q *Queue) Push() {
	q.lock.Lock() // PUSH
	q.items++
	q.lock.Unlock()
	q.ready.Signal()
}

func locks() {
	alice, bob, both := &Account{}, &Account{}, &sync.WaitGroup{}
	both.Add(2)
	go transfer(alice, bob, both)
	go transfer(bob, alice, both)
	go new(Cache).Fill()
	go new(Cache).Report()
	go new(Account).Deposit(5)
	go new(Account).Close()
	twice := &Account{}
	go freeze([]*Account{twice, {}, twice})
	go configure()
	shelf := &Shelf{}
	shelf.Take()
	go shelf.Take()

	locked := make(chan bool)
	last := &Node{}
	go nap(&last.latch, locked)
	<-locked
	go walk(&Node{next: last})

	// Two have deferred an Unlock but do not hold it, and a third does.
	queue := &Queue{}
	queue.ready = sync.NewCond(&queue.lock)
	go queue.Pop(locked)
	<-locked
	go queue.Flush(locked)
	<-locked
	go nap(&queue.lock, locked)
	<-locked
	go queue.Push()

	broken := &Node{}
	broken.latch.Lock()
	go func() {
		broken.latch.Lock() // BROKEN
	}()
	for !isStill() {
		runtime.Gosched()
	}
	*broken = Node{}
}
