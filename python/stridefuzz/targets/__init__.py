"""The targets, one in each file. docs/targets.md says what such a file declares and defines."""
