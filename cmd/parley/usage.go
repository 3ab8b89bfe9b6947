package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages/runs"
)

// The parser's errors have no types, so they are known by their text.
var (
	negativeAsFlag = regexp.MustCompile(`^unknown flag -\d`)
	missingValue   = regexp.MustCompile(`^(--[\w-]+): .* got "EOL"`)
	unknownCommand = regexp.MustCompile(`^unexpected argument (\w+)(?:,|$)`)
	unknownStatus  = regexp.MustCompile(`^--status must be one of .*"parked" but got "(\w+)"$`)
)

// runCommands has, for each command that users of durable functions look for, the one that does its job.
var runCommands = map[string]string{
	"start":  "To start a run of a durable function: parley post SERVICE INPUT --group RUN",
	"signal": "To signal a run of a durable function: parley post SERVICE BODY --group RUN --type SIGNAL",
	"await":  "To await a run of a durable function: parley call SERVICE --group RUN --type await",
	"cancel": "To cancel a run of a durable function: parley post SERVICE --group RUN --type cancel",
	"runs":   "To list the runs of a durable function: parley read groups SERVICE",
}

var (
	runStatuses = []runs.Status{
		runs.Pending, runs.Running, runs.Waiting, runs.Undoing, runs.Done, runs.Failed, runs.Cancelled,
	}
	// groupAsArgument are the commands that take a group after its service, where the others have --group.
	groupAsArgument = []string{"parley why", "parley show", "parley export", "parley read group"}
)

// describeUsage says what is wrong with a command line, what may have been meant, and where to read more.
func describeUsage(err error) string {
	path := commandPath(err)
	lines := []string{"parley: " + display.Plain(reword(path, err.Error()))}
	if advice := adviseOnUsage(path, err.Error()); advice != "" {
		lines = append(lines, advice)
	}
	lines = append(lines, "See: "+path+" --help")
	return strings.Join(lines, "\n")
}

// commandPath names the command that the parser had reached when it failed.
func commandPath(err error) string {
	path := []string{"parley"}
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil {
		for _, step := range failure.Context.Path {
			if step.Command != nil && step.Command.Tag.Default == "" {
				path = append(path, step.Command.Name)
			}
		}
	}
	return strings.Join(path, " ")
}

// reword replaces those of the parser's errors that would mislead.
func reword(path, problem string) string {
	isNegative := negativeAsFlag.MatchString(problem)
	flag := submatch(missingValue, problem)
	switch {
	case isNegative && path == "parley diff":
		return "write a time ago without its minus here, as in: parley diff 10m"
	case isNegative && !takesProgram(path):
		return "a negative number reads as a flag; put it last, after --"
	case flag != "":
		return flag + " needs a value"
	}
	// The empty value only stands for a flag that is not given.
	return strings.Replace(problem, ` must be one of "",`, " must be one of ", 1)
}

func adviseOnUsage(path, problem string) string {
	status := runs.Status(submatch(unknownStatus, problem))
	switch {
	case path == "parley":
		return runCommands[submatch(unknownCommand, problem)]
	case takesProgram(path) && strings.HasPrefix(problem, "unknown flag "):
		return "If the flag is the program's, put -- before the program."
	case slices.Contains(groupAsArgument, path) && strings.HasPrefix(problem, "unknown flag --group"):
		return "Give the group after its service: " + path + " SERVICE GROUP"
	case slices.Contains(runStatuses, status):
		const text = "A run's status is part of its state. Declare the service with indexes: {status: /status}, " +
			"and then: parley read groups SERVICE --where status=%s"
		return fmt.Sprintf(text, status)
	}
	return ""
}

func takesProgram(path string) bool { return path == "parley work" || path == "parley rerun" }

// submatch returns what the pattern's first group matches, or nothing.
func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
