"""The papers' two networks as the optimizer peers score them, in NumPy or in JAX."""


def mean_squared_error(xp, problem):
    """Return the cost of one agent. A problem with a starting rule base is ANFIS, else an MLP."""
    inputs, labels = problem["inputs"], problem["labels"]
    width = len(inputs)

    def mlp(agent):
        hidden = (len(agent) - 1) // (width + 2)
        inner = agent[: hidden * (width + 1)].reshape(hidden, width + 1)
        units = xp.tanh(inner[:, :-1] @ inputs + inner[:, -1:])
        return agent[-hidden - 1 : -1] @ units + agent[-1]

    with_ones = xp.vstack([inputs, xp.ones_like(labels)])
    with_squares = xp.vstack([inputs**2, with_ones])

    def anfis(agent):
        centres, sharpnesses, consequents = problem["base"]
        rules, shares = len(centres), 1 + agent
        premises = shares[: 2 * rules * width].reshape(2, rules, width)
        centres = centres[:, :-1] * premises[0]
        gains = 0.5 / xp.maximum(abs(premises[1] / sharpnesses[:, :-1]), 0.02) ** 2
        consequents = consequents * shares[2 * rules * width :].reshape(rules, width + 1)
        # Multiplied out, the Gaussians are matrix products, which both libraries do fastest.
        constants = -(gains * centres**2).sum(axis=1, keepdims=True)
        firing = xp.hstack([-gains, 2 * gains * centres, constants]) @ with_squares
        strengths, opinions = xp.exp(firing - firing.max(axis=0)), consequents @ with_ones
        return (strengths * opinions).sum(axis=0) / strengths.sum(axis=0)

    output = anfis if "base" in problem else mlp
    return lambda agent: ((output(agent) - labels) ** 2).mean()
