"""Drives the article's C loop from Python, and watches the table change through a NumPy view."""

import qlearn_c as ql

table, game = ql.QTable(35, 4, gamma=0.98, seed=0), ql.Game()
corner = table.values[0]  # taken once: C writes into this very memory

for generation in range(100):
    wins = ql.play_game(table, game, ql.article_exploration(generation), games=1000)
    if generation % 11 == 0:
        print(f"generation {generation:2}: {wins:4} wins, Q(top left) = {corner.round(3)}")

print(table)
