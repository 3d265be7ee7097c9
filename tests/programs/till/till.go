package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

var price = 250
var served = 0
var first, second sync.Mutex

type Account struct {
	owner    string
	balance  int
	password string
}

func charge(account *Account, amount int) int {
	account.balance -= amount // CHARGE
	return account.balance
}

func settle(accounts map[string]*Account, who string) int {
	return charge(accounts[who], 30) // SETTLE
}

func add(total int, n int) int {
	doubled := n * 2       // ADD
	return total + doubled // SUM
}

func sumUp() {
	total := 0
	for n := 1; n <= 5; n++ {
		total = add(total, n)       // LOOP
		fmt.Println("total", total) // PRINT
	}
}

func handle(line string) int {
	served += 1 // SERVE
	return price
}

var both sync.WaitGroup

func transfer() {
	first.Lock()
	both.Done()
	both.Wait()
	second.Lock() // TRANSFER
}

func audit() {
	second.Lock()
	both.Done()
	both.Wait()
	first.Lock() // AUDIT
}

func work() {
	for n := 0; n < 25; n++ {
		add(0, n)
	}
}

func together(jobs ...func()) {
	var all sync.WaitGroup
	for _, job := range jobs {
		all.Add(1)
		go func() { defer all.Done(); job() }()
	}
	fmt.Println("ready")
	all.Wait()
}

func spin() {
	for turns := 0; turns >= 0; turns++ {
		served ^= 1 // SPIN
	}
}

func rush() {
	for n := 0; n < 2000000; n++ {
		add(0, n)
	}
	fmt.Println("done")
}

func nap() {
	time.Sleep(100 * time.Second) // NAP
	fmt.Println("awake")
}

func big() {
	text, numbers := strings.Repeat("x", 10_000_000), make([]int, 1_000_000)
	for n := range numbers {
		numbers[n] = n
	}
	fmt.Println(len(text), len(numbers)) // BIG
}

func refuse(amount int) {
	defer func() { recover(); fmt.Println("refused", amount) }()
	check(amount)
}

func check(amount int) {
	panic("too much") // THROW
}

func stride(at int) int {
	if at == 7 {
		return 0
	}
	return 1
}

func stall() {
	fmt.Println("ready")
	at, tries := 0, 0
	for at < price { // STALL
		for n := 0; n < 1000; n++ {
			served ^= 1
		}
		at += stride(at)
		tries++
	}
}

func main() {
	accounts := map[string]*Account{"alice": {"alice", 120, "hunter2-hunter2"}}
	switch os.Args[1] {
	case "crash":
		settle(accounts, "alice")
		settle(accounts, "carol")
	case "serve":
		fmt.Println("ready")
		for in := bufio.NewScanner(os.Stdin); in.Scan(); {
			fmt.Println(handle(in.Text()))
		}
	case "deadlock":
		both.Add(2)
		// With nothing else to wait for, the runtime would report the deadlock itself.
		go time.Sleep(time.Hour)
		together(transfer, audit)
	case "stuck":
		both.Add(2)
		together(transfer, audit)
	case "threads":
		together(work, work, work, work)
	case "throw":
		refuse(7)
	case "exit":
		fmt.Fprintln(os.Stderr, "leaving")
		os.Exit(3)
	default:
		map[string]func(){"sum": sumUp, "spin": spin, "stall": stall, "rush": rush, "nap": nap, "big": big}[os.Args[1]]()
	}
}
