package cart

import (
	"fmt"
	"testing"
)

func TestEmpty(t *testing.T) {
	t.Log("only -v shows this")
	fmt.Println("printed by a test that passes")
	fmt.Println("--- FAIL: TestInvented (0.00s)")
}

func TestBulk(t *testing.T) { // BULK
	t.Log("ten of a kind")
	if got := Total(10, 100); got != 900 {
		t.Errorf("Total(10, 100) = %d, want %d", got, 900) // CHECK
	}
	t.Error("a second complaint\nof two lines")
}

func TestTable(t *testing.T) { // TABLE
	for _, name := range []string{"one", "a+b (c)", "a+b (c) too", "x/y", "later"} {
		t.Run(name, func(t *testing.T) {
			fmt.Print("no newline")
			switch name {
			case "a+b (c)":
				t.Fatalf("expected %q, got %q", "want, got", "other")
			case "x/y":
				t.Run("deeper", func(t *testing.T) { t.Error("deep down") })
			case "later":
				t.Skip("not yet")
			}
		})
	}
}

func TestParallel(t *testing.T) {
	t.Parallel()
	t.Run("inner", func(t *testing.T) {
		t.Parallel()
		t.Log("in parallel")
	})
}

func TestSkipped(t *testing.T) { t.Skip("not today") }

func ExampleTotal() {
	fmt.Println(Total(2, 3))
	fmt.Println("cents")
	// Output:
	// 5
	// cents
}
