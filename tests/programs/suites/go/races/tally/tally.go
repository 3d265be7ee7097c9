package tally

import "runtime"

var total int

func record() {
	total = 7 // WRITE
}

// Race reads the total after another goroutine has written it, in an order that nothing ensures.
func Race() int {
	before := runtime.NumGoroutine()
	go record()
	for runtime.NumGoroutine() > before {
		runtime.Gosched()
	}
	return total // READ
}
