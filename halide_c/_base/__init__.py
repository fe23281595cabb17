"""Types, enums, targets and array checks: what every other package uses."""
