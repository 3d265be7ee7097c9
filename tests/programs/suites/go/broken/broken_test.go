package broken

import "testing"

func TestNothing(t *testing.T) {
	missing() // MISSING
}
