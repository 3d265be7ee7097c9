package main

import (
	"fmt"

	"example.com/races/tally"
)

func main() {
	total := tally.Race()
	for line := 0; line < 300; line++ {
		fmt.Println("line", line, total)
	}
}
