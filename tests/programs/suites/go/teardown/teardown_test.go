package teardown

import (
	"fmt"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	m.Run()
	fmt.Println("a connection was left open")
	os.Exit(1)
}

func TestQuery(t *testing.T) {}
