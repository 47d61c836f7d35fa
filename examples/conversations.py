"""A format: JSON conversations as LLaVA's training data has them, with one question to a turn."""

import json

import vlmcal


@vlmcal.register.format("conversations")
class Conversations(vlmcal.Format):
    def read(self, path, dataset):
        for number, record in enumerate(json.loads(path.read_bytes()), 1):
            turns = [turn["value"] for turn in record["conversations"]]
            for question, answer in zip(turns[::2], turns[1::2], strict=True):
                yield vlmcal.Entry(
                    place=f"{path}, record {number}",
                    image=record["image"],
                    question=question.replace("<image>", "").strip(),
                    answer=answer,
                )
