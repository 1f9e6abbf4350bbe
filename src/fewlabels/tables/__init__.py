"""Reading tables, their labels and column schema, and writing them back."""
