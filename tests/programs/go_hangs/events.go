package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"
)

type Mailer struct {
	outbox chan string
	quit   chan bool
}

func (m *Mailer) Deliver() {
	for {
		time.Sleep(time.Hour) // DELIVER
		<-m.outbox
	}
}

func (m *Mailer) Post(text string) {
	m.outbox <- text // POST
}

func (m *Mailer) Offer(text string) {
	select { // OFFER
	case m.outbox <- text:
	case <-m.quit:
	}
}

func hurry(answers chan int) {
	select { // HURRY
	case <-answers:
	case <-time.After(time.Hour):
	}
}

type key struct{}

//go:noinline
func expire(ctx context.Context) error {
	<-ctx.Done() // EXPIRE
	return ctx.Err()
}

//go:noinline
func linger(ctx context.Context) error {
	<-ctx.Done() // LINGER
	return ctx.Err()
}

func work(jobs chan int) {
	for range jobs { // WORK
	}
}

var ledger sync.Mutex

func audit() {
	var clerks sync.WaitGroup
	ledger.Lock()
	defer ledger.Unlock()
	clerks.Add(1)
	go func() {
		defer clerks.Done()
		ledger.Lock() // CLERK
		ledger.Unlock()
	}()
	clerks.Wait() // AUDIT
}

func gather() {
	var parts sync.WaitGroup
	results := make(chan int)
	parts.Add(1)
	go func() {
		defer parts.Done()
		results <- 7 // RESULT
	}()
	parts.Wait() // GATHER
	<-results
}

var cancels []context.CancelFunc

func events() {
	mailer := &Mailer{make(chan string, 1), make(chan bool)}
	mailer.Post("first")
	go mailer.Deliver()
	go mailer.Post("second")
	go mailer.Offer("third")
	go hurry(make(chan int))
	go func() {
		var never chan int
		<-never // NIL
	}()
	timed, cancelTimed := context.WithTimeout(context.Background(), time.Hour)
	go expire(context.WithValue(timed, key{}, 1))
	untimed, cancel := context.WithCancel(context.Background())
	go linger(untimed)
	cancels = append(cancels, cancel, cancelTimed)
	go work(make(chan int))
	go audit()
}

var kept []any

func outside() {
	reader, writer, _ := os.Pipe()
	go func() {
		reader.Read(make([]byte, 1)) // PIPE
	}()
	child := exec.Command("cat")
	input, _ := child.StdinPipe()
	child.Start()
	go func() {
		child.Wait() // CHILD
	}()
	kept = append(kept, writer, input)

	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(listener, http.NotFoundHandler())
	reply, _ := http.Get("http://" + listener.Addr().String())
	io.ReadAll(reply.Body)
	reply.Body.Close()
}
