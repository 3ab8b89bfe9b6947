package operate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
)

// letterID is a dead letter's number, with its broker if that is not the one entered, as in 17@eu.
type letterID struct {
	number uint64
	broker string
}

func idOf(letter *messages.DeadLetter) letterID { return letterID{letter.ID, letter.Broker} }

func (id letterID) String() string {
	if id.broker == "" {
		return strconv.FormatUint(id.number, 10)
	}
	return fmt.Sprintf("%d@%s", id.number, id.broker)
}

func (id *letterID) UnmarshalText(text []byte) (err error) {
	number, broker, hasBroker := strings.Cut(string(text), "@")
	id.broker = broker
	id.number, err = strconv.ParseUint(number, 10, 64)
	if err != nil || hasBroker && messages.CheckBrokerName(broker) != nil {
		return fmt.Errorf("%s is not the id of a dead letter, such as 17 or 17@eu", messages.Quote(string(text)))
	}
	return nil
}

// letterIDs are for one command, which is all or nothing on one broker only.
type letterIDs []letterID

func (ids letterIDs) check() error {
	for _, id := range ids {
		if id.broker != ids.broker() {
			return errors.New("give the ids of one broker at a time")
		}
	}
	return nil
}

func (ids letterIDs) broker() string {
	if len(ids) == 0 {
		return ""
	}
	return ids[0].broker
}

func (ids letterIDs) numbers() (numbers []uint64) {
	for _, id := range ids {
		numbers = append(numbers, id.number)
	}
	return numbers
}
