version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - intrange
    - lll
    - makezero
    - misspell
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    rules:
      # Refusal codes carry their names on the wire, as syscall.Errno carries the system's.
      - path: ^messages/errors\.go$
        linters: [errname]
      # A struct tag cannot be wrapped.
      - source: '^\s+\w+ +\S+ +`\w+:".*"`$'
        linters: [lll]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/parley/parley
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
