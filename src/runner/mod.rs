//! One run of the answerer: a supervised process or a webhook request.
