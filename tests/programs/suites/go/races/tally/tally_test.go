package tally

import "testing"

func TestWrong(t *testing.T) { t.Error("merely wrong") }

func TestTally(t *testing.T) {
	t.Run("calm", func(t *testing.T) {})
	t.Run("racy", func(t *testing.T) { t.Log(Race()) })
}
