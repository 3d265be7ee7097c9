package crash_test

import "testing"

func pick(items []int, at int) int {
	return items[at] // PICK
}

func TestPick(t *testing.T) {
	t.Run("wrong", func(t *testing.T) { t.Error("merely wrong") })
	t.Run("beyond", func(t *testing.T) { pick([]int{1, 2}, 7) })
}

func TestNeverReached(t *testing.T) {}
