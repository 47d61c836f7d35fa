"""A backend: a language model that is never shown the image, as a baseline for those that are."""

import vlmcal


@vlmcal.register.backend("text_only")
class TextOnly(vlmcal.Backend):
    has_files = True

    def load(self, model, folder):
        from transformers import AutoModelForCausalLM, AutoTokenizer  # only a model's job needs it

        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.network = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
        self.network.requires_grad_(False)

    def generate(self, call):
        from transformers import set_seed

        set_seed(call.seed)
        sampled = {"temperature": call.temperature, "top_p": call.top_p, "top_k": call.top_k}
        output = self.network.generate(
            **self.encode(call),
            **(sampled if call.temperature else {}),
            do_sample=call.temperature > 0,
            max_new_tokens=call.max_tokens,
            repetition_penalty=call.repetition_penalty,
            return_dict_in_generate=True,
            output_scores=True,
        )
        tokens = output.sequences[0, -len(output.scores) :]
        logprobs = [
            step[0].log_softmax(0)[token].item()
            for step, token in zip(output.scores, tokens, strict=True)
        ]
        return self.tokenizer.decode(tokens, skip_special_tokens=True), logprobs

    def option_logprobs(self, call, options):
        logprobs = self.network(**self.encode(call)).logits[0, -1].log_softmax(0)
        return [logprobs[self.first_tokens(words)].logsumexp(0).item() for words in options]

    def encode(self, call):
        turn = [{"role": "user", "content": call.prompt}]
        text = self.tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False)
        return self.tokenizer(text + call.prefix, add_special_tokens=False, return_tensors="pt")

    def first_tokens(self, words):
        spellings = [space + word for word in words for space in ("", " ")]
        return list(
            {self.tokenizer.encode(word, add_special_tokens=False)[0] for word in spellings}
        )
