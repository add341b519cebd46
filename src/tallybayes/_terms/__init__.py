"""Terms score rows. A class's score is its log prior plus the sum of the terms."""
