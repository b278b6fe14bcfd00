"""Tours, live classes and quizzes, and pictures and movies of them."""
