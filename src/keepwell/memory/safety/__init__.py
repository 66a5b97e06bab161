"""Allergies, intolerances, medicines, strict diets and access needs: what must reach every conversation."""
