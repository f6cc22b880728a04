"""Draws the article's board as its experiment learns it, into article.png."""

import qlearn_c as ql

ax = ql.plot.policy(ql.train_article(seed=0))
ax.figure.savefig("article.png", dpi=90)
