package main

// int stack_up(int how, int boxes);
import "C"
import "os"

func deliver(aisle string, boxes int) {
	how := map[string]C.int{"fault": 1, "abort": 2, "thread": 3}[os.Args[1]]
	C.stack_up(how, C.int(boxes)) // DELIVER
}

func main() {
	done := make(chan bool)
	go func() { deliver("north", 25); done <- true }()
	<-done
}
