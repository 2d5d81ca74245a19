"""The two experiments of the poster by Deledalle, Denis and Tupin; docs/poster.md describes them."""
