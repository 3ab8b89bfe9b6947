package catalog

import "sync"

// schemaCopies lends each check a compiled schema of its own, since that holds the check's count of
// steps. There are as many as have ever been in use at once.
type schemaCopies struct {
	compile func() (*budgetedSchema, error)
	// first compiles once, and so tells whether the schema is valid.
	first func() (*budgetedSchema, error)

	mutex sync.Mutex
	idle  []*budgetedSchema
}

// newSchemaCopies compiles nothing yet, so that replaying a stored catalog never depends on the schema library.
func newSchemaCopies(text []byte, readPattern patternReader) *schemaCopies {
	c := &schemaCopies{compile: func() (*budgetedSchema, error) { return compileSchema(text, readPattern) }}
	c.first = sync.OnceValues(func() (*budgetedSchema, error) {
		schema, err := c.compile()
		if err == nil {
			c.giveBack(schema)
		}
		return schema, err
	})
	return c
}

func (c *schemaCopies) check(body []byte, steps *commitBudget) error {
	schema, err := c.borrow()
	if err != nil {
		return err
	}
	defer c.giveBack(schema)
	return checkSchema(schema, body, steps)
}

func (c *schemaCopies) borrow() (*budgetedSchema, error) {
	if _, err := c.first(); err != nil {
		return nil, err
	}
	c.mutex.Lock()
	last := len(c.idle) - 1
	if last < 0 {
		c.mutex.Unlock()
		return c.compile()
	}
	defer c.mutex.Unlock()
	schema := c.idle[last]
	c.idle = c.idle[:last]
	return schema, nil
}

func (c *schemaCopies) giveBack(schema *budgetedSchema) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.idle = append(c.idle, schema)
}
