// Each scene leaves goroutines waiting in another way. Tests find them by the capital comments.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"hangs/signals"
)

func main() {
	switch os.Args[1] {
	case "scenes":
		locks()
		events()
		outside()
		signals.Start()
	case "crowd":
		size, _ := strconv.Atoi(os.Args[2])
		crowd(size)
	case "asleep":
		gather()
	case "contended":
		contend()
		fmt.Println("ready")
		select {}
	}
	for !isStill() {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println("ready")
	if os.Args[1] == "crowd" {
		<-finished // CROWD_MAIN
	}
	time.Sleep(time.Hour)
}

func isStill() bool {
	dump := make([]byte, 32<<20)
	text := string(dump[:runtime.Stack(dump, true)])
	return !strings.Contains(text, "[runnable") && strings.Count(text, "[running") == 1
}
