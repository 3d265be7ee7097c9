package checks

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stretchr/testify/suite"
)

func TestEqual(t *testing.T) {
	t.Log("before")
	assert.Equal(t, "one\ntwo", "one\nthree", "the lines") // EQUAL
}

func TestNoError(t *testing.T) {
	require.NoError(t, errors.New("disk full"))
}

type Shelf struct{ suite.Suite }

func (s *Shelf) TestCount() { // METHOD
	s.Equal(3, 4)
}

func TestShelf(t *testing.T) { suite.Run(t, new(Shelf)) }
