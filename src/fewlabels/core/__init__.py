"""The maths: arrays in, arrays out. No estimator, table or file."""
