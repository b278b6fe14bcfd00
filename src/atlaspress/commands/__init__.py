"""One module a command. Each holds a click `command` that parses, then calls one function."""
