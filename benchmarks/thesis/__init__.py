"""The experiments of the GAMBID thesis (Zhang 2010). rules.mk runs them."""
