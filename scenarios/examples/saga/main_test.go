package main

import (
	"testing"

	"github.com/parley/parley/scenarios/examples/internal/shop/shoptest"
)

func TestOrders(t *testing.T) { shoptest.Run(t, orders()) }
