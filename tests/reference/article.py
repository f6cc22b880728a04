"""The article's program."""

import math

from . import WORD, f32

REWARDS = [{17: 1, 9: -1, 11: -1, 23: -1, 25: -1}.get(s, -0.1) for s in range(35)]
EXITS = [s in (9, 11, 17, 23, 25) for s in range(35)]

_TOP = [
    [0.534209, 0.647152, 0.7624, 0.88, 0.7624, 0.647152, 0.534209],
    [0.647152, 0.7624, 0, 1, 0, 0.7624, 0.647152],
    [0.7624, 0.88, 1, 0, 1, 0.88, 0.7624],
]
OPTIMAL_VALUES = [value for row in _TOP + _TOP[1::-1] for value in row]


def neighbour(s, action, width=7, height=5):
    y, x = divmod(s, width)
    x = min(max(x + (-1, 0, 1, 0)[action], 0), width - 1)
    y = min(max(y + (0, -1, 0, 1)[action], 0), height - 1)
    return x + width * y


class Table:
    def __init__(self, states, actions, gamma, words):
        self.q = [[0.0] * actions for _ in range(states)]
        self.gamma, self.words = f32(gamma), tuple(words)

    def draw(self):
        newest, oldest = self.words[0], self.words[3]
        t = (oldest ^ oldest << 11) % WORD
        output = t ^ t >> 8 ^ newest ^ newest >> 19
        self.words = (output, *self.words[:3])
        return output

    def update(self, s, a, sp, alpha, reward, terminated=False):
        ahead = 0 if terminated else f32(self.gamma * max(self.q[sp]))
        error = f32(f32(f32(reward) + ahead) - self.q[s][a])
        self.q[s][a] = f32(self.q[s][a] + f32(f32(alpha) * error))

    def get_action(self, s, exploration):
        row = self.q[s]
        candidate = self.draw() % len(row)
        if f32(self.draw() / (WORD - 1)) > f32(exploration) and max(row) > row[candidate]:
            return row.index(max(row))
        return candidate

    def play(self, exploration, rewards=REWARDS, exits=EXITS, width=7, max_moves=math.inf):
        while exits[s := self.draw() % len(exits)]:
            pass
        moves = 0
        while not exits[s] and moves < max_moves:
            a = self.get_action(s, exploration)
            sp = neighbour(s, a, width, len(exits) // width)
            self.update(s, a, sp, 0.01, rewards[sp])
            s, moves = sp, moves + 1
        return exits[s] and rewards[s] > 0
