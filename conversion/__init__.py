"""The stages that turn a recipe's sources into an atlas folder."""
