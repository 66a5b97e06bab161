"""What users mount in an agent of their own."""
