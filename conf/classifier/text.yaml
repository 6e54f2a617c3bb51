# Made of the concepts' names, with no labels. It needs features=siglip.
_target_: scenecov.concepts.TextClassifier
synonyms: null  # more words for some concepts, as in {rocks: [cliff, stones]}
usual_synonyms: true  # for the rest, a few built-in ones, such as sea for water
prompts: ["a photo of {}", "a landscape with {}"]
temperature: 0.01
