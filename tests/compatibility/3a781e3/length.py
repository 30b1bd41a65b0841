from minimed import Score


def metric(instance, reply):
    return len(reply)


metric.declares = [Score("length", higher_is_better=False)]
