package table

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// Key is what names a row. Its stored form sorts as it does.
type Key[K any] interface {
	comparable
	Compare(other K) int
	appendTo(stored []byte) []byte
	parse(stored []byte) K
	// textBytes is the memory that it points to.
	textBytes() int
}

// ID is a key that is a number.
type ID uint64

// Compare implements [Key].
func (id ID) Compare(other ID) int { return cmp.Compare(id, other) }

func (id ID) appendTo(stored []byte) []byte { return binary.BigEndian.AppendUint64(stored, uint64(id)) }

func (ID) parse(stored []byte) ID { return ID(binary.BigEndian.Uint64(stored)) }

func (ID) textBytes() int { return 0 }

// Text is a key that is one name.
type Text string

// Compare implements [Key].
func (t Text) Compare(other Text) int { return strings.Compare(string(t), string(other)) }

func (t Text) appendTo(stored []byte) []byte { return append(stored, t...) }

func (Text) parse(stored []byte) Text { return Text(stored) }

func (t Text) textBytes() int { return len(t) }

// Name is a key that is a name within an owner, such as a group's within its service.
type Name struct {
	Owner, Name string
}

// Joined returns one text for a name whose owner has no zero byte. Those texts sort as the names do.
func (n Name) Joined() string { return n.Owner + "\x00" + n.Name }

// SplitName is the inverse of [Name.Joined].
func SplitName(joined string) Name {
	owner, name, _ := strings.Cut(joined, "\x00")
	return Name{owner, name}
}

// Beyond returns the first key after all those of an owner.
func Beyond(owner string) Name { return Name{Owner: owner + "\x00"} }

// Compare implements [Key].
func (n Name) Compare(other Name) int {
	if order := strings.Compare(n.Owner, other.Owner); order != 0 {
		return order
	}
	return strings.Compare(n.Name, other.Name)
}

// An owner ends with bytes that sort before any that it can hold.
const (
	escapedZero = "\x00\xff"
	endOfOwner  = "\x00\x01"
)

func (n Name) appendTo(stored []byte) []byte {
	stored = append(stored, strings.ReplaceAll(n.Owner, "\x00", escapedZero)...)
	stored = append(stored, endOfOwner...)
	return append(stored, n.Name...)
}

func (Name) parse(stored []byte) Name {
	owner, name, _ := bytes.Cut(stored, []byte(endOfOwner))
	return Name{strings.ReplaceAll(string(owner), escapedZero, "\x00"), string(name)}
}

func (n Name) textBytes() int { return len(n.Owner) + len(n.Name) }

// Place is where an item stands in a [Queue]: by Rank, then Tie, then Name. No two share one.
type Place struct {
	Rank, Tie uint64
	Name      string
}

// PlaceAt returns the place of a name at a rank.
func PlaceAt(rank uint64, name string) Place { return Place{Rank: rank, Name: name} }

// Compare orders places.
func (p Place) Compare(other Place) int {
	switch {
	case p.Rank != other.Rank:
		return cmp.Compare(p.Rank, other.Rank)
	case p.Tie != other.Tie:
		return cmp.Compare(p.Tie, other.Tie)
	default:
		return strings.Compare(p.Name, other.Name)
	}
}

// Next returns the first place after this one.
func (p Place) Next() Place { return Place{p.Rank, p.Tie, p.Name + "\x00"} }

// Shorten returns a text of bounded length that stands for another in a key. It is the text itself
// unless that is long.
func Shorten(text string) string {
	const longest = 128
	if len(text) <= longest {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return strings.ToValidUTF8(text[:longest], "") + "…" + hex.EncodeToString(sum[:])
}
