package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	_ "time/tzdata"
)

type Level uint8

const (
	Low Level = iota
	High
)

const Limit = 5

type Crate struct {
	Tag   string
	Kilos int
}

type Lease struct {
	Until time.Time
	Every time.Duration
}

type Stamp time.Time
type Digest [4]byte
type Stock map[string]*Crate
type Pair[K comparable, V any] struct {
	Key   K
	Value V
}
type Pairs[T any] []Pair[string, T]

type Refusal struct{ Code int }

func (r *Refusal) Error() string { return "refused" }

type Word string

func (w Word) Error() string { return "bad " + string(w) }

type Wide struct{ Cells [40]int }

func (c Crate) Heavier(by int) Crate { return Crate{c.Tag, c.Kilos + by} }

var calls int

func split(n int) (int, error) { calls++; return n / 2, io.EOF }
func fail() int                { panic("no luck") }
func doze() int {
	for {
		time.Sleep(time.Millisecond)
	}
}
func spin() int {
	for n := 0; ; n++ {
	}
}

// Each line is an expression and what Go itself prints for it.
func say(pairs ...any) {
	for at := 0; at < len(pairs); at += 2 {
		fmt.Printf("%s\t%v\n", pairs[at], pairs[at+1])
	}
}

func main() {
	paris, _ := time.LoadLocation("Europe/Paris")
	now, zero := time.Now().In(paris), time.Time{}
	ticking := time.Now()
	summer := time.Date(1990, 7, 1, 12, 0, 0, 250, paris)
	future := time.Date(2300, 7, 1, 12, 0, 0, 5e8, paris)
	fixed := time.Date(12345, 1, 2, 3, 4, 5, 0, time.FixedZone("", -12600))
	lease := &Lease{time.Date(2020, 2, 29, 0, 0, 0, 0, time.UTC), 90 * time.Minute}
	stamp, brief, back := Stamp(lease.Until), 1500*time.Microsecond, -time.Second
	_, missing := os.Open("/no/such")
	_, notNumber := strconv.Atoi("x1")
	plain := errors.New("out of tape")
	wrapped, joined := fmt.Errorf("loading %d: %w", 7, missing), errors.Join(plain, io.EOF)
	var none, custom, word, typedNil error = nil, &Refusal{4}, Word("ink"), (*Refusal)(nil)
	late := context.DeadlineExceeded
	huge, _ := new(big.Int).SetString("-123456789012345678901234567890", 10)
	address, tiny := net.ParseIP("10.1.2.3"), 1e-30
	raw, digest, broken := []byte("a\"\xff"), Digest{1, 2, 3, 'z'}, "caf\xe9"
	letter, letters, count := 'é', []rune("hé"), int32(97)
	level, crates := High, []Crate{{"a", 1}, {"b", 2}}
	var boxed, number any = &crates[1], 7
	byCrate, set := map[Crate]int{{"k", 3}: 9}, map[Crate]struct{}{{"s", 4}: {}}
	stock, pairs := Stock{"tea": &crates[0]}, Pairs[int]{{"p", 1}}
	queue := make(chan int, 3)
	queue <- 1
	var total atomic.Int64
	total.Add(12)
	long := strings.Repeat("ab", 3000) + "end"
	byNumber, byName, byShort := map[int]int{}, map[string]Crate{}, map[uint16]Wide{}
	byWord := map[int32]string{}
	for n := range 3000 {
		byNumber[n*7], byWord[int32(-n)] = n, strconv.Itoa(n)
		byName[strings.Repeat("k", n%300)+strconv.Itoa(n)] = Crate{"", n}
		byShort[uint16(n)] = Wide{[40]int{39: n}}
	}
	say("now", now, "zero", zero, "ticking", ticking, "summer", summer, "future", future,
		"fixed", fixed, "lease.Until", lease.Until, "lease.Every", lease.Every,
		"stamp", time.Time(stamp), "brief", brief, "back", back, "brief * 2", brief*2,
		"huge", huge, "address", address, "tiny", tiny,
		"missing", missing, "notNumber", notNumber, "plain", plain, "wrapped", wrapped, "late", late)
	if len(os.Args) > 9 {
		fmt.Println(crates[0].Heavier(fail() + spin() + doze()))
		split(1)
	}
	fmt.Println("ready") // READY
	fmt.Fprint(io.Discard, joined, none, custom, word, typedNil, raw, digest, broken, letter,
		letters, count, level, boxed, number, byCrate, set, stock, pairs, queue, &total, long,
		len(byNumber), len(byName), len(byShort), len(byWord), Limit)
	fmt.Println("calls", calls)
}
