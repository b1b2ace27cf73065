"""The paper's method: feature selection and SVMs on voltage amplitudes."""
