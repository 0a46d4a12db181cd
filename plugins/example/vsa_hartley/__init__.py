"""A third party's model: it gives a sampler and a transform pair, and inherits the rest."""

import vsa


@vsa.primitive("(h)->(n)", cpu="unfold", dtypes=["complex64", "complex128"])
def unfold(half: vsa.Array, *, dim: int) -> vsa.Array:
    """The Hartley transform, from the half of the Fourier transform that `rfft` gives."""
    xp = vsa.namespace(half)
    real, imaginary = xp.real(half), xp.imag(half)
    mirrored = xp.flip((real + imaginary)[..., 1 : (dim + 1) // 2], axis=-1)
    return xp.concat([real - imaginary, mirrored], axis=-1)


class Hartley(vsa.ElementwiseModel):
    """The product in the Hartley domain, where the vectors are ±1."""

    laws = vsa.ElementwiseModel.laws | {"self-inverse"}

    def sample(self, draws: vsa.Draws) -> vsa.Array:
        return self.inverse_transform(draws.signs(self.dim))

    def transform(self, x: vsa.Array) -> vsa.Array:
        return unfold(vsa.kernels.rfft(x), dim=self.dim)

    def inverse_transform(self, spectrum: vsa.Array) -> vsa.Array:
        return self.transform(spectrum) / self.dim
