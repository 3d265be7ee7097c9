package good

import (
	"fmt"
	"testing"
)

func TestBulk(t *testing.T) { fmt.Println("hidden, as its package passes") }
