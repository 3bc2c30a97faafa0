# yaml-language-server: $schema=schema.json
# The group-NMF paper's study at its full settings, on LibriSpeech dev-clean and dev-other (CC BY 4.0).
name: librispeech
corpus:
  librispeech:
    folder: null # an unpacked copy; with null, the two archives are downloaded to data/ and checked
recipe: group-nmf-paper
segments:
  test_seconds: [10, 3, 1]
