"""The calls that people make: a user on their own data, an operator on everyone's."""
