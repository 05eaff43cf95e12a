"""`python -m whenwise` is the command line."""

from whenwise.cli.main import main

if __name__ == "__main__":
    main()
