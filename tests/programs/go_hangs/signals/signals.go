// Package signals uses mutexes as signals: one goroutine locks, and another unlocks.
package signals

import (
	"sync"
	"time"
)

func Await(delay time.Duration) {
	var done sync.Mutex
	done.Lock()
	time.AfterFunc(delay, done.Unlock)
	done.Lock() // SIGNAL
	done.Unlock()
}

func Start() {
	go Await(time.Hour)
}
