# yaml-language-server: $schema=schema.json
# The default recipe on LibriSpeech dev-clean and dev-other (CC BY 4.0).
name: recommended
corpus:
  librispeech:
    folder: null # an unpacked copy; with null, the two archives are downloaded to data/ and checked
