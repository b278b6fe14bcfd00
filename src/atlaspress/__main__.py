"""`python -m atlaspress`."""

from atlaspress.cli import main

if __name__ == "__main__":
    main()
