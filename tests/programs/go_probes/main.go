package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sort"
	"sync"
)

type Box struct {
	Name string
	Size int
}

type Bag struct{ items int }

type Stack[T any] struct{ items []T }

//go:noinline
func (b Box) Weigh() int { return b.Size * 2 }

//go:noinline
func (b *Bag) Weigh() int { return b.items }

//go:noinline
func (s *Stack[T]) Push(item T) { s.items = append(s.items, item) }

//go:noinline
func first[T any](items []T) T { return items[0] }

func twice(n int) int {
	return n*2 + len(os.Args) // TWICE
}

//go:noinline
func halve(n int) (int, error) {
	if n%2 == 1 {
		return 0, io.EOF
	}
	n /= 2
	return n, nil
}

//go:noinline
func pack(
	name string,
	size int,
) (box Box, _ *Box, weights []float64, ratio float32, err error) {
	defer func() { box.Size++ }()
	return Box{name, size}, &Box{"spare", 1}, []float64{1.5}, 0.1, errors.New("full")
}

// Its stack is moved several times on the way down.
//
//go:noinline
func descend(depth int, seen *int) int {
	var ballast [600]int
	*seen++
	if depth == 0 {
		return ballast[*seen]
	}
	return descend(depth-1, seen) + 1 + ballast[depth]
}

//go:noinline
func risk(n int) int {
	if n == 1 {
		panic("one")
	}
	if n == 2 {
		runtime.Goexit()
	}
	return n
}

//go:noinline
func guard(n int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return risk(n) // GUARD
}

//go:noinline
func left(n int) int { return n + 1 }

//go:noinline
func right(n int) int { return n - 1 }

func closures() {
	sizes := []int{3, 1, 2}
	sort.Slice(sizes, func(i, j int) bool { return sizes[i] < sizes[j] }) // SORT
	for size := range slices.Values(sizes) {                              // RANGE
		sizes[0] += size
	}
}

func together() {
	var all sync.WaitGroup
	for _, step := range []func(int) int{left, right, left, right} {
		all.Add(1)
		go func() {
			defer all.Done()
			for n := range 10 {
				step(n)
			}
		}()
	}
	all.Add(1)
	go func() { defer all.Done(); guard(2) }()
	all.Wait()
}

func settle(amount int) {
	defer func() {
		amount = 0
		panic(fmt.Sprint("again: ", recover())) // AGAIN
	}()
	risk(amount) // SETTLE
}

func main() {
	switch os.Args[1] {
	case "child":
		return
	case "again":
		settle(1)
	}
	seen := 0
	var weighed interface{ Weigh() int } = &Box{"b", 4}
	fmt.Println(weighed.Weigh(), (&Bag{5}).Weigh(), first([]int{6}), first([]string{"s"}))
	new(Stack[int]).Push(7)
	new(Stack[string]).Push("t")
	fmt.Println(twice(seen + len(os.Args)))
	fmt.Println(twice(10 * len(os.Args)))
	halve(8)
	halve(3)
	pack("p", 2)
	descend(5, &seen)
	guard(0) // GUARDS
	guard(1)
	closures()
	together()
	exec.Command(os.Args[0], "child").Run()
}
