package replay

import (
	"context"
	"errors"
	"slices"
	"testing"
)

// numbered uses the pieces below a count that are wanted, and then fails with listErr.
func numbered(ctx context.Context, count int, listErr error, made func(number int) *piece[int]) error {
	return readInOrder(ctx, func(add func(*piece[int]) error) error {
		for number := range count {
			err := add(made(number))
			if err != nil {
				return err
			}
		}
		return listErr
	})
}

func TestAPieceIsUsedIfItIsWantedAtItsTurn(t *testing.T) {
	wanted := map[int]bool{0: true, 1: true, 2: true, 3: true, 6: true, 8: true}
	cutShort := errors.New("the list is cut short")
	var used []int
	err := numbered(t.Context(), 10, cutShort, func(number int) *piece[int] {
		return &piece[int]{
			wanted: func() bool { return wanted[number] },
			read: func(context.Context) (int, int, error) {
				if number == 6 {
					return 0, 0, errors.New("it is damaged")
				}
				return number, 0, nil
			},
			use: func(content int) error {
				used = append(used, content)
				if content == 3 {
					wanted[4] = true
					wanted[6] = false
				}
				return nil
			},
		}
	})
	if !errors.Is(err, cutShort) || !slices.Equal(used, []int{0, 1, 2, 3, 4, 8}) {
		t.Fatalf("used %v, with %v", used, err)
	}
}

func TestReadsOverlapAndEndWithTheQuestion(t *testing.T) {
	const last = 5
	laterBegun := make(chan struct{})
	err := numbered(t.Context(), 100, nil, func(number int) *piece[int] {
		return &piece[int]{
			read: func(ctx context.Context) (int, int, error) {
				switch {
				case number == last:
					<-laterBegun
				case number == last+mostReads-1:
					close(laterBegun)
				case number > last:
					<-ctx.Done()
				}
				return number, 0, nil
			},
			use: func(content int) error {
				if content == last {
					return errEnough
				}
				return nil
			},
		}
	})
	if !errors.Is(err, errEnough) {
		t.Fatal(err)
	}
}
