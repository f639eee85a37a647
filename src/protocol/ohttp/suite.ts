// The numbers of the one HPKE suite (RFC 9180 §7). They stand apart so that reading a key loads no hash.

export const X25519 = { id: 0x0020, Nsecret: 32, Nenc: 32, Npk: 32, Nsk: 32 } as const;
export const AES_GCM = { id: 0x0001, Nk: 16, Nn: 12, Nt: 16 } as const;
export const HKDF_ID = 0x0001;
