"""Tasks whose answers are classes: multiple choice and error detection, with their screening statistics."""
