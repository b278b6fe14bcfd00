"""What an author does: sign in, name links, print sheets and let reviewers in."""
