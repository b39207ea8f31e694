def brevity(run, words):
    return min(words / len(run.reply.split()), 1)
