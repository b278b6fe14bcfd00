"""What an atlas is: its manifest, geometry and stored volumes."""
