// Package declare has the commands about the catalog: apply, catalog and drop.
package declare

// Commands are this package's part of the command line.
type Commands struct {
	Apply   applyCommand   `cmd:"" help:"Declare services, contracts, sources and more from a file."`
	Catalog catalogCommand `cmd:"" help:"Print what has been declared."`
	Drop    dropCommand    `cmd:"" help:"Remove one of the things declared."`
}
